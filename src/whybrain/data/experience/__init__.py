"""What an agent has lived through, kept for learning from again."""
