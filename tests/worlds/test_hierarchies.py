import numpy as np

from toys.worlds.latent.hierarchies import Grammar


def test_a_grammars_trees_parse_in_only_one_way():
    random = np.random.default_rng(0)
    grammar = Grammar.draw(random, symbols=4, synonyms=3, branching=2, depth=3)
    levels = grammar.sample(random, 300)
    for rules, above, below in zip(grammar.rules, levels, levels[1:], strict=False):
        parent = {tuple(rule): symbol for symbol, own in enumerate(rules) for rule in own}
        assert len(parent) == len({*map(tuple, below.reshape(-1, 2))}) == 12
        assert [parent[tuple(each)] for each in below.reshape(-1, 2)] == above.ravel().tolist()
