"""The same work as a user would do it without whybrain, which none of these imports."""
