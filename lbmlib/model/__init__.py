"""The Latent Block Model: its parameters, its symmetries, and draws from it."""
