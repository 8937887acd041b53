# One module per instruction set includes every loop, so that the C compiler inlines across files.
# Each file uses only those above it.
#
# Loops with a step are written `for i from a <= i < b by step`: Cython turns `range` into a C loop
# only when its step is a literal.

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.float cimport PyFloat_AsDouble
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from cpython.sequence cimport PySequence_GetItem, PySequence_Tuple
from libc.float cimport DBL_MAX, DBL_MIN, FLT_MAX
from libc.math cimport INFINITY, NAN, fabs, floor, lgamma, log, log1p, log2, sqrt
from libc.stdint cimport (
    INT32_MAX, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
)
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcmp, memcpy, memset

cnp.import_array()

include "vector.pxi"
include "memory.pxi"
include "reading/columns.pxi"
include "reading/rows.pxi"
include "reading/labels.pxi"
include "scoring/product.pxi"
include "reading/coder.pxi"
include "reading/encode.pxi"
include "counting/tables.pxi"
include "counting/count.pxi"
include "counting/count_small.pxi"
include "counting/groups.pxi"
include "counting/moments.pxi"
include "counting/scatter.pxi"
include "scoring/scorer.pxi"
include "scoring/score_tables.pxi"
include "scoring/score_odds.pxi"
include "scoring/score_gaussians.pxi"
include "scoring/score_rates.pxi"
include "scoring/score_holes.pxi"
include "counting/kernel_density.pxi"
include "scoring/runs.pxi"
include "scoring/questions.pxi"
include "scoring/score_questions.pxi"
include "boosting/boost_rows.pxi"
include "boosting/boost_search.pxi"
include "scoring/multinomial.pxi"
include "scoring/score_trees.pxi"
include "scoring/score_sum.pxi"
include "deciding/blocks.pxi"
include "scoring/score_logits.pxi"
include "deciding/normalise.pxi"
include "deciding/calibrate.pxi"
include "deciding/decide.pxi"
include "deciding/derive.pxi"
include "deciding/charges.pxi"
include "deciding/pipeline.pxi"
include "deciding/direct.pxi"
include "deciding/along_rows.pxi"
include "deciding/risks.pxi"
include "deciding/predict.pxi"
include "deciding/small_call.pxi"
include "deciding/predict_row.pxi"
