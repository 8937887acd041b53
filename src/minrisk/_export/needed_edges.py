"""Drop the bin edges that no question depends on, which are most of a boosted model's."""

import numpy as np

from .._formula import Questions


def with_needed_edges(term: Questions) -> Questions:
    """The same term, with neighbouring bins joined wherever every question answers them alike."""
    is_needed = [np.zeros(len(coding.points), bool) for coding in term.codings]
    for reading, low, span in np.unique(term.questions.reshape(-1, 3), axis=0).tolist():
        c, by_code = term.readings[reading]
        if not term.codings[c].is_categorical:
            answers = (by_code[:-1].astype(int) - low) % 256 <= span
            is_needed[c] |= answers[1:] != answers[:-1]

    codings = [
        coding if coding.is_categorical else coding._replace(points=coding.points[needed])
        for coding, needed in zip(term.codings, is_needed, strict=True)
    ]
    # The first bin stays, as do the bin after each needed edge and the code for a missing cell.
    readings = [
        (c, by_code if codings[c].is_categorical else by_code[np.r_[True, is_needed[c], True]])
        for c, by_code in term.readings
    ]
    return term._replace(codings=codings, readings=readings)
