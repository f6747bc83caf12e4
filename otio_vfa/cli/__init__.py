"""The otio-vfa command. Slow imports are deferred until a subcommand runs."""
