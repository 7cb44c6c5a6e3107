"""Deep Q-networks: training them, scoring them, and looking inside them."""
