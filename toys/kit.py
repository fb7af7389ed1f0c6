"""The parts of an experiment of your own, under one import: `from toys import kit`."""

from toys.analysis.linear_probes import fit_probe
from toys.models.architecture import Architecture
from toys.models.next_token import RecurrentNetwork
from toys.models.recurrent import EncoderDecoder
from toys.models.sites import NO_SITES, observe
from toys.models.transformer import Transformer
from toys.plotting.charts import Chart
from toys.runs.claims import Claim
from toys.runs.experiment import Headline, Paper, Preset
from toys.runs.metrics import Metric
from toys.runs.settings import Section, Train, setting
from toys.training.job import fit
from toys.training.objectives import cross_entropy
from toys.training.optimizers import adamw
from toys.worlds.latent.hidden_markov import HiddenMarkov
from toys.worlds.maze.generators import Mazes
from toys.worlds.othello.rules import Othello

__all__ = [
    "NO_SITES",
    "Architecture",
    "Chart",
    "Claim",
    "EncoderDecoder",
    "Headline",
    "HiddenMarkov",
    "Mazes",
    "Metric",
    "Othello",
    "Paper",
    "Preset",
    "RecurrentNetwork",
    "Section",
    "Train",
    "Transformer",
    "adamw",
    "cross_entropy",
    "fit",
    "fit_probe",
    "observe",
    "setting",
]
