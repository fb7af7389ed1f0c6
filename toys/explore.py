"""Tools for looking inside a trained model, under one import: `from toys import explore`."""

from toys.analysis.attribution import direct_attribution, logit_lens
from toys.analysis.interventions.patching import ablation, patch
from toys.analysis.linear_probes import fit_probe
from toys.models.sites import observe
from toys.models.transformer_lens import to_transformer_lens
from toys.plotting.views.activations import show_attention, show_gates, show_simplex
from toys.plotting.views.board import show_board
from toys.plotting.views.maze import show_maze

__all__ = [
    "ablation",
    "direct_attribution",
    "fit_probe",
    "logit_lens",
    "observe",
    "patch",
    "show_attention",
    "show_board",
    "show_gates",
    "show_maze",
    "show_simplex",
    "to_transformer_lens",
]
