"""The measurements in docs/figures.md. README.md in this directory says how to run them."""
