"""Reading and writing files: one module or subpackage for each format."""
