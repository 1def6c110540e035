"""The theory of projective DNF, from Sloan, Szörényi and Turán's paper. docs/theory.md is its map."""

from redraft.pdnf.bounds import (
    attribute_errors,
    bound_per_edit,
    count_exponents,
    exclusion_bounds,
    revkpdnf_bound,
    revwinn_bound,
    revwinnc_bound,
)
from redraft.pdnf.census import exclusion_dimension, functions, specifying_set
from redraft.pdnf.convert import DecisionList, from_k_dnf, to_decision_list
from redraft.pdnf.exclusion import (
    certificate,
    minimally_non_projective,
    mix,
    mixing_matrix,
    sparse_non_projective,
)
from redraft.pdnf.forms import Form, form_of, irredundant, is_irredundant
from redraft.pdnf.formulas import DNF, PDNF, Point, Term
from redraft.pdnf.limits import LimitError
from redraft.pdnf.projective import Smallest, decide, is_projective, smallest_k
from redraft.pdnf.queries import Teacher, learn_decision_list, learn_properly
from redraft.pdnf.revision import Edit, distance, edits
from redraft.pdnf.tables import Table, as_cube, cube_witness, truth_table
from redraft.pdnf.variables import Variables

__all__ = [
    "DNF",
    "PDNF",
    "DecisionList",
    "Edit",
    "Form",
    "LimitError",
    "Point",
    "Smallest",
    "Table",
    "Teacher",
    "Term",
    "Variables",
    "as_cube",
    "attribute_errors",
    "bound_per_edit",
    "certificate",
    "count_exponents",
    "cube_witness",
    "decide",
    "distance",
    "edits",
    "exclusion_bounds",
    "exclusion_dimension",
    "form_of",
    "from_k_dnf",
    "functions",
    "irredundant",
    "is_irredundant",
    "is_projective",
    "learn_decision_list",
    "learn_properly",
    "minimally_non_projective",
    "mix",
    "mixing_matrix",
    "revkpdnf_bound",
    "revwinn_bound",
    "revwinnc_bound",
    "smallest_k",
    "sparse_non_projective",
    "specifying_set",
    "to_decision_list",
    "truth_table",
]
