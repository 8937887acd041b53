# Find leaves by walking from node to node. Many walkers take turns, so their waits overlap.
#
# A column has become two slots of codes. A missing value is 0 in the first and LAST_CODE in the
# second, so a split says where it goes by the slot that it reads.

cdef enum:
    LAST_CODE = 1 << 30
    STEPS_AT_ONCE = 4  # before the walkers that have arrived are set aside

# A code above `edge` goes to the node after `left`. Two kinds of node have special edges:
# - a leaf has LAST_CODE plus its position, and is its own left node, so a walker stays there.
# - a split on categories has ~ the position of its set's first bit.
cdef struct Node:
    int32_t slot, edge, left

cdef struct Forest:
    const Node* nodes
    const uint8_t* sets  # a bit for each code that goes right, or NULL. The very first bit is 1.
    bint is_large  # too large for the nearer caches


cdef inline uint32_t next_node(const Node* node, int32_t code, const uint8_t* sets) noexcept nogil:
    """Without a branch on the node or the code, which no processor could predict."""
    cdef uint32_t bit, goes_right = code > node.edge
    if sets:
        bit = (<uint32_t>~node.edge + <uint32_t>code) * (node.edge < 0)
        goes_right &= sets[bit >> 3] >> (bit & 7)
    return node.left + goes_right


cdef inline void walk(
    Forest forest,
    const int32_t* codes,
    Py_ssize_t slot_stride,
    Py_ssize_t walker_stride,
    Py_ssize_t n_walkers,
    uint32_t* places,
    int32_t* leaves,
) noexcept nogil:
    """Find the leaves of at most RUN_ROWS walkers that start at `places`, which is overwritten.

    The walkers are the rows of one tree, or with a `walker_stride` of 0 the trees of one row.
    """
    cdef Py_ssize_t i, _step, n_before, n_moving = n_walkers
    cdef uint32_t walkers[RUN_ROWS]
    cdef uint32_t walker, place
    cdef int32_t leaf
    cdef const Node* node
    for i in range(n_walkers):
        walkers[i] = <uint32_t>i
    while n_moving:
        for _step in range(STEPS_AT_ONCE):
            for i in range(n_moving):
                node = forest.nodes + places[i]
                place = next_node(
                    node, codes[node.slot * slot_stride + walkers[i] * walker_stride], forest.sets
                )
                places[i] = place
                if forest.is_large:
                    prefetch(forest.nodes + place, 0)
        n_before, n_moving = n_moving, 0
        for i in range(n_before):
            walker, place = walkers[i], places[i]
            leaf = max(forest.nodes[place].edge, <int32_t>0) - LAST_CODE
            leaves[walker], walkers[n_moving], places[n_moving] = leaf, walker, place
            n_moving += leaf < 0
