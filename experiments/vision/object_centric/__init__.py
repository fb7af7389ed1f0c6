"""An autoencoder that has seen only similar objects together can handle any two together.

An additive decoder is enough to draw such scenes. To read them, the encoder must also invert the
decoder on shuffled slots, which the consistency loss asks of it.
"""
