"""A bucket's hierarchical namespace, which Google sets once, when it makes the bucket.

The provider would change it by deleting the bucket and making an empty one. So an edit is never
sent to a deployed bucket, and the run says so instead.
"""

IGNORED = "hierarchicalNamespace"
"""The whole field: a bucket that is replaced under a new name would keep a nested one's value."""


def cannot_gain(bucket: str) -> str:
    return (
        f"the bucket {bucket} was made without a hierarchical namespace, and Google cannot add "
        "one. Remove hierarchical, or move the data to a new bucket; see Hierarchical buckets in "
        "docs/storage.md."
    )


def cannot_lose(bucket: str) -> str:
    return (
        f"the bucket {bucket} keeps its hierarchical namespace, which Google cannot remove. Set "
        "hierarchical: true, so that the stack file matches it."
    )
