"""Oblique trees and forests, trained by alternating optimisation (TAO and FAO)."""
