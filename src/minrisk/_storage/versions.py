"""The version of stored state, which saved files and pickles share."""

FORMAT = 3  # what is written; every earlier one is read


def check_version(version: object) -> None:
    if type(version) is not int or version < 1:
        raise ValueError(f"the format version {version!r} is not valid")
    if version > FORMAT:
        raise ValueError(
            f"it has format version {version}, from a newer minrisk; this one reads up to "
            f"{FORMAT}. Upgrade minrisk"
        )
