"""Interventions: activation patching in learned subspaces, and concept erasure."""
