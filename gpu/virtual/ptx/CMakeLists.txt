# The PTX reader.
