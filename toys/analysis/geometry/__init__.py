"""The geometry of representations: directions, subspaces, circles, grids and slots."""
