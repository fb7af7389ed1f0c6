"""The theory's months and years, which the measurements and the figures both compare with."""

from toys.worlds.latent.cooccurrence import Line, Ring

from .spec import MONTHS, World


def lattices(s: World) -> dict[str, Ring | Line]:
    months = Ring(MONTHS, s.month_height, s.month_reach)
    return {"months": months, "years": Line(s.years, s.year_height, s.year_reach)}
