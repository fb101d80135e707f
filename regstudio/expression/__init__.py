"""Expressions: one syntax tree, its parser, evaluators and printers. Text is never run as code."""
