"""What decisions cost on labelled rows, and how sure that figure is."""
