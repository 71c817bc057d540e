"""What mayfly adds to a guest's Python. Each module is imported only once it is needed."""
