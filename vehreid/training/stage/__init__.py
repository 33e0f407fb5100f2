"""What a stage is made of: the base class, its settings, its optimisers and its logging."""
