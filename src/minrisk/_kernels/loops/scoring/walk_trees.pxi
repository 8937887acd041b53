# Find leaves by walking from node to node. Many walkers take turns, so their waits overlap.
#
# Each column has become a code, which is 0 for a missing value. _kernels/trees.py lays nodes out.

cdef struct Node:
    int32_t coder
    int32_t edge  # a greater code goes right; for categories, the first bit of the node's set
    int32_t missing_goes_right  # taken from the code, so that 0 wraps round to the greatest
    int32_t children[2]  # a node, or ~leaf

cdef struct Nodes:
    const Node* splits
    const uint8_t* sets  # a bit for each code that goes right; NULL if there are no categories
    int32_t n_numeric  # the coders from this one on are of categories


cdef inline bint goes_right(const Nodes* nodes, const Node* node, uint32_t code) noexcept nogil:
    """Without a branch on the node or the code, which no processor could predict."""
    cdef uint32_t is_above = code - <uint32_t>node.missing_goes_right > <uint32_t>node.edge
    if not nodes.sets:
        return is_above
    cdef uint32_t is_set = node.coder >= nodes.n_numeric
    cdef uint32_t bit = (<uint32_t>node.edge + code) * is_set  # bit 0 is in no set
    return (nodes.sets[bit >> 3] >> (bit & 7)) & 1 | is_above & ~is_set


cdef inline void walk(
    Nodes nodes,
    const int32_t* codes,
    Py_ssize_t coder_stride,
    Py_ssize_t walker_stride,
    Py_ssize_t n_walkers,
    int32_t* places,
) noexcept nogil:
    """Move at most RUN_ROWS walkers from the nodes in `places` down to leaves.

    The walkers are the rows of one tree, or with a `walker_stride` of 0 the trees of one row.
    """
    cdef Py_ssize_t i, walker, n_moved, n_moving = 0
    cdef int32_t moving[RUN_ROWS]
    cdef int32_t code, child
    cdef const Node* node
    for walker in range(n_walkers):
        moving[n_moving] = <int32_t>walker
        n_moving += places[walker] >= 0
    while n_moving:
        n_moved, n_moving = n_moving, 0
        for i in range(n_moved):
            walker = moving[i]
            node = nodes.splits + places[walker]
            code = codes[node.coder * coder_stride + walker * walker_stride]
            child = node.children[goes_right(&nodes, node, code)]
            places[walker], moving[n_moving] = child, <int32_t>walker
            n_moving += child >= 0
