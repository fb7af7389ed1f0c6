"""How many examples a second each world makes, with their ground truth. Use an idle machine."""

import statistics
import time

import jax

from toys.worlds.maze_tokens import tokenise
from toys.worlds.mazes import Mazes
from toys.worlds.othello import Othello

BATCH = 4096


def games(key: jax.Array) -> object:
    return Othello(8).sample(key, BATCH)


def mazes(key: jax.Array) -> object:
    world, keys = Mazes(6), jax.random.split(key, BATCH + 1)
    return jax.vmap(tokenise, (None, 0, 0))(world, keys[1:], world.sample(keys[0], BATCH))


def main() -> None:
    for name, make in (("8x8 Othello games", games), ("solved, tokenised 6x6 mazes", mazes)):
        compiled, seconds = jax.jit(make), []
        for key in jax.random.split(jax.random.key(0), 21):
            began = time.perf_counter()
            jax.block_until_ready(compiled(key))
            seconds.append(time.perf_counter() - began)
        rate = BATCH / statistics.median(seconds[1:])
        print(f"{rate:,.0f} {name} a second; first call {seconds[0]:.1f} s")


if __name__ == "__main__":
    main()
