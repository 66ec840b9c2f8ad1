"""Online latent Dirichlet allocation."""
