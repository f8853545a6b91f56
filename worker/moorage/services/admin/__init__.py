"""Operator actions on a running scope: status, capture, drain and import."""
