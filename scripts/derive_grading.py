"""Writes the tables of the default grading system."""

from pydantic import TypeAdapter

from keelwatch.core.grading import Grading
from keelwatch.dri.fuzzy import DEFAULT_TABLES, Tables
from keelwatch.dri.fuzzy_system import derive, rules

DEFAULT_TABLES.write_bytes(TypeAdapter(Tables).dump_json(derive(rules(Grading()))) + b"\n")
