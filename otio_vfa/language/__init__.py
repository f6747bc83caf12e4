"""Text processing: language detection, pronunciation, phones and visemes."""
