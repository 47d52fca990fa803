"""Data."""

from collections.abc import Iterator

from ..model import Resource, dig, rule
from .shapes import BUCKET, CLUSTER, DATABASE, REPOSITORY, is_the_internet

_KEY = "kms.CryptoKey"
_NINETY_DAYS_SECONDS = 90 * 24 * 3600
_LOG_FLAGS = ("log_checkpoints", "log_connections", "log_disconnections", "log_lock_waits")


@rule(CLUSTER, BUCKET, REPOSITORY, DATABASE)
def production_is_protected(resource: Resource) -> Iterator[str]:
    """In production, clusters, buckets, repositories and databases are protected."""
    if not resource.in_production:
        return
    fix = "(in a stack file, set onDestroy to refuse)"
    if not resource.protect:
        yield f"One wrong edit would delete this in production. Set the protect option {fix}."
    elif resource.get("forceDestroy"):
        yield f"Deleting this production bucket would delete its data. Remove forceDestroy {fix}."


@rule(BUCKET, checkov=[114])
def bucket_prevents_public_access(bucket: Resource) -> Iterator[str]:
    """A bucket cannot be made public."""
    if bucket.get("publicAccessPrevention") != "enforced":
        yield "One grant could make the bucket public. Set publicAccessPrevention to enforced."


@rule(BUCKET, checkov=[29])
def bucket_uniform_access(bucket: Resource) -> Iterator[str]:
    """Only IAM grants access to a bucket."""
    if not bucket.get("uniformBucketLevelAccess"):
        yield "Object ACLs can bypass IAM. Set uniformBucketLevelAccess to true."


@rule(BUCKET, checkov=[78], level="advisory")
def bucket_is_recoverable(bucket: Resource) -> Iterator[str]:
    """A deleted object can be restored, by soft delete or versioning."""
    retention = bucket.get("softDeletePolicy.retentionDurationSeconds")
    if retention == 0 and not bucket.get("versioning.enabled"):
        yield "A deleted object is gone for good. Remove softDeletePolicy, or enable versioning."


@rule(REPOSITORY, level="advisory")
def repository_has_cleanup(repository: Resource) -> Iterator[str]:
    """A repository deletes old images."""
    if repository.get("mode") == "VIRTUAL_REPOSITORY":
        return
    deletes = any(dig(p, "action") == "DELETE" for p in repository.get("cleanupPolicies", []))
    if not deletes or repository.get("cleanupPolicyDryRun"):
        yield (
            "Old images are kept, and billed, for ever. Add a DELETE policy to cleanupPolicies, "
            "with cleanupPolicyDryRun off."
        )


@rule(_KEY, checkov=[43])
def key_rotates(key: Resource) -> Iterator[str]:
    """An encryption key rotates within 90 days."""
    if key.get("purpose", "ENCRYPT_DECRYPT") != "ENCRYPT_DECRYPT" or key.get("importOnly"):
        return  # Google cannot rotate these
    period = key.get("rotationPeriod")
    if not period or float(period.removesuffix("s")) > _NINETY_DAYS_SECONDS:
        yield (
            f"The key is not rotated often enough. Set rotationPeriod to {_NINETY_DAYS_SECONDS}s."
        )


@rule(_KEY, checkov=[82])
def key_is_protected(key: Resource) -> Iterator[str]:
    """A key cannot be deleted by accident."""
    if not key.protect:
        yield "Deleting the key loses all that it encrypts. Set the protect option."


@rule(DATABASE, checkov=[6])
def database_requires_tls(database: Resource) -> Iterator[str]:
    """A database accepts only encrypted connections."""
    if database.get("settings.connectorEnforcement") == "REQUIRED":
        return  # Cloud SQL's connectors always encrypt
    path = "settings.ipConfiguration.sslMode"
    if database.get(path) not in ("ENCRYPTED_ONLY", "TRUSTED_CLIENT_CERTIFICATE_REQUIRED"):
        yield f"The database accepts unencrypted connections. Set {path} to ENCRYPTED_ONLY."


@rule(DATABASE, checkov=[11, 60])
def database_is_private(database: Resource) -> Iterator[str]:
    """A database has no public address and does not admit the internet."""
    path = "settings.ipConfiguration"
    if database.get(f"{path}.ipv4Enabled", True):
        yield f"The database gets a public address. Set {path}.ipv4Enabled to false."
    for network in database.get(f"{path}.authorizedNetworks", []):
        if is_the_internet(cidr := network["value"]):
            yield f"The database admits the internet in {cidr}. Remove that network."


@rule(DATABASE, checkov=[14])
def database_has_backups(database: Resource) -> Iterator[str]:
    """A database is backed up, unless it is a replica."""
    path = "settings.backupConfiguration.enabled"
    if not database.has("masterInstanceName") and not database.get(path):
        yield f"The database has no backups. Set {path} to true."


@rule(DATABASE, checkov=[51, 52, 53, 54], level="advisory")
def database_logs(database: Resource) -> Iterator[str]:
    """PostgreSQL logs connections, checkpoints and lock waits."""
    if not database.get("databaseVersion", "").startswith("POSTGRES"):
        return
    flags = {flag["name"]: flag for flag in database.get("settings.databaseFlags", [])}
    # From PostgreSQL 18 on, log_connections takes a list of stages too.
    if off := [name for name in _LOG_FLAGS if dig(flags.get(name), "value", "") in ("", "off")]:
        yield f"An incident would leave few traces. Turn on the flags {', '.join(off)}."
