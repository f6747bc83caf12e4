"""Final Cut Pro 7 XML, as Premiere and Resolve exchange it."""
