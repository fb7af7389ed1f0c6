import jax
import pytest

from toys.worlds.maze.stars import Stars


@pytest.mark.parametrize(("arms", "length"), [(2, 5), (4, 3)])
def test_the_answer_is_the_path_that_a_search_finds_and_its_arm_is_anywhere(arms, length):
    stars, places = Stars(arms, length, 9), set()
    graphs = jax.device_get(jax.jit(stars.sample, static_argnums=1)(jax.random.key(0), 100))
    assert graphs["prompts"].shape == (100, stars.prompt_length)
    for prompt, path in zip(graphs["prompts"], graphs["paths"], strict=True):
        text = " ".join(stars.decode(prompt))
        assert stars.encode(text).tolist() == prompt.tolist()
        listed, question = text.removesuffix("=").split("/")
        parent = {int(b): int(a) for a, b in map(str.split, listed.split("|"))}
        centre, *found = map(int, question.split())
        assert (len(parent), [*parent.values()].count(centre)) == (arms * (length - 1), arms)
        while found[0] != centre:
            found.insert(0, parent[found[0]])
        assert found == path.tolist()
        places.add([*parent].index(found[1]))
    assert places == set(range(8))
