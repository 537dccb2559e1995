"""The Behaviour page: what a model does, against its base or another model."""

from tokenloupe.gui.pages.behaviour.page import BehaviourPage

__all__ = ["BehaviourPage"]
