"""Identity and access."""

import re
from collections.abc import Iterator

from ..model import Resource, Stack, dig, is_set, rule, stack_rule
from . import shapes
from .shapes import GRANTS, grants

# These reach everything in a project, and more.
_WIDE_GRANTS = tuple(
    f"{module}.IAM{form}"
    for module in ("projects", "folder", "organizations")
    for form in ("Member", "Binding", "Policy")
)
_REPOSITORY_GRANTS = "artifactregistry.RepositoryIam*"

_BASIC = ("owner", "editor", "viewer", "admin", "writer", "reader")
_IMPERSONATING = (
    "roles/iam.serviceAccountKeyAdmin",
    "roles/iam.serviceAccountOpenIdTokenCreator",
    "roles/iam.serviceAccountTokenCreator",
    "roles/iam.serviceAccountUser",
    "roles/iam.workloadIdentityUser",
)
_NARROWER = {
    "roles/storage.": "bucket",
    "roles/artifactregistry.": "repository",
    "roles/secretmanager.": "secret",
    "roles/cloudkms.cryptoKey": "key",
    "roles/iap.httpsResourceAccessor": "backend",
    "roles/iap.tunnelResourceAccessor": "machine",
    "roles/run.invoker": "service",
    "roles/run.servicesInvoker": "service",
    "roles/run.jobsExecutor": "job",
    "roles/cloudfunctions.invoker": "function",
    "roles/cloudkms.signer": "key",
    "roles/bigquery.admin": "dataset",
    **dict.fromkeys(
        [f"roles/bigquery.data{who}" for who in ("Viewer", "Editor", "Owner")], "dataset"
    ),
    **dict.fromkeys([f"roles/bigtable.{who}" for who in ("reader", "user", "admin")], "table"),
    "roles/spanner.admin": "database",
    "roles/spanner.database": "database",
    **dict.fromkeys([f"roles/pubsub.{who}" for who in ("publisher", "editor", "admin")], "topic"),
    "roles/pubsub.subscriber": "subscription",
}
# These list what there is, which takes a grant on the project, and read none of it.
_LISTING = ("roles/secretmanager.viewer", "roles/storage.bucketViewer")
_EVERYONE = ("allUsers", "allAuthenticatedUsers")
_PUBLIC_ACLS = ("publicRead", "publicReadWrite", "authenticatedRead")
_DATASET, _DATASET_ACCESS = "bigquery.Dataset", "bigquery.DatasetAccess"
# Each of these runs as a default account unless it names one here.
_RUNS_AS = {
    **{kind: f"{path}.serviceAccount" for kind, path in shapes.CLOUD_RUN.items()},
    "cloudfunctions.Function": "serviceAccountEmail",
    "cloudfunctionsv2.Function": "serviceConfig.serviceAccountEmail",
}
_GOOGLE_AGENT = re.compile(
    r"serviceAccount:(\d+@cloudservices|service-(org-|folder-)?\d+@(gcp-sa-[-a-z0-9]+"
    r"|cloudcomposer-accounts|compute-system|container-engine-robot|dataflow-service-producer-prod"
    r"|dataproc-accounts|gcf-admin-robot|gs-project-accounts|serverless-robot-prod)\.iam)"
    r"\.gserviceaccount\.com"
)


def _grantees(resource: Resource) -> Iterator[str | None]:
    """Whom it names, through IAM or through an access control list."""
    yield from (member for grant in grants(resource) for member in grant.members)
    yield resource.get("entity")
    yield from (entry.partition(":")[2] for entry in resource.get("roleEntities", []))
    if resource.kind in (_DATASET, _DATASET_ACCESS):
        for access in resource.get("accesses") or [resource.fields]:
            yield from (dig(access, "specialGroup"), dig(access, "iamMember"))


@rule(
    *GRANTS,
    "storage.*AccessControl",
    "storage.*ACL",
    _DATASET,
    _DATASET_ACCESS,
    checkov=[15, 28, 101, 112, 113],
)
def no_public_access(resource: Resource) -> Iterator[str]:
    """No IAM grant or access control list admits everyone."""
    for path in ("predefinedAcl", "defaultAcl"):
        if (acl := resource.get(path)) in _PUBLIC_ACLS:
            yield f"{acl!s} admits anyone on the internet. Set {path} to private."
    for member in _grantees(resource):
        if member in _EVERYONE:
            yield (
                f"{member!s} is anyone on the internet. Grant the role to a group, a user or a "
                "service account."
            )


@rule(*_WIDE_GRANTS, checkov=[117])
def no_basic_role(resource: Resource) -> Iterator[str]:
    """No one is Owner, Editor or Viewer of a project, a folder or an organization."""
    for grant in grants(resource):
        if grant.role.removeprefix("roles/") in _BASIC:
            yield (
                f"{grant.role!s} covers every service. Grant a predefined role of the service that "
                "is needed."
            )


@rule(*_WIDE_GRANTS, checkov=[42])
def no_admin_account(resource: Resource) -> Iterator[str]:
    """No service account is a project-wide admin, apart from Google's own agents."""
    for grant in grants(resource):
        if "admin" not in grant.role.rpartition("/")[2].lower():
            continue
        for member in grant.members:
            is_workload = member.startswith(("serviceAccount:", "principal:", "principalSet:"))
            if is_workload and not _GOOGLE_AGENT.fullmatch(member):
                yield (
                    f"Whatever runs as the service account {member} gets an admin role on the "
                    "project. Grant a narrower role, on the resource that it needs."
                )


@rule(*_WIDE_GRANTS, checkov=[41, 49])
def no_project_wide_impersonation(resource: Resource) -> Iterator[str]:
    """No one may act as every service account."""
    for grant in grants(resource):
        if grant.role in _IMPERSONATING:
            yield (
                f"Here {grant.role!s} applies to every service account. Grant it on one service "
                "account."
            )


@rule(*_WIDE_GRANTS)
def no_project_wide_data_role(resource: Resource) -> Iterator[str]:
    """Access to data and apps is granted on the resource, or with a condition."""
    for grant in grants(resource):
        if grant.role in _LISTING:
            continue
        for prefix, thing in _NARROWER.items():
            if grant.role.startswith(prefix) and not is_set(grant.fields, "condition"):
                yield f"Here the role applies to every team's {thing}. Grant it on one {thing}."


@rule(*GRANTS, *_RUNS_AS, *shapes.MACHINES, checkov=[30, 46])
def no_default_account(resource: Resource) -> Iterator[str]:
    """A default service account gets no role, and runs no service, job, function or VM."""
    path = _RUNS_AS.get(resource.kind)
    # A VM without this block has no account at all.
    if resource.kind in shapes.MACHINES and resource.get("serviceAccount") is not None:
        path = "serviceAccount.email"
    if path and shapes.is_default_account(resource.get(path) or "default"):
        yield (
            f"It runs as a default service account, which may edit the whole project. Set {path}."
        )
    for member in (member for grant in grants(resource) for member in grant.members):
        if shapes.is_default_account(member):
            yield (
                f"The default service account {member} is shared by many workloads. Make a "
                "service account for this use."
            )


@rule(*shapes.AUTHORITATIVE_GRANTS)
def no_authoritative_grant(resource: Resource) -> Iterator[str]:
    """Grants add a member, and remove no one."""
    additive = re.sub("(Binding|Policy)$", "Member", resource.kind)
    yield f"{resource.kind} removes every grant that it does not list. Use {additive}."


@rule("serviceaccount.Key", "storage.HmacKey", checkov=["CKV2_GCP_3"])
def no_account_key(key: Resource) -> Iterator[str]:
    """No service account has a key."""
    yield f"A {key.kind} works for whoever copies it. Remove it, and use workload identity."


@rule("iam.WorkloadIdentityPoolProvider", checkov=[118])
def federation_has_condition(provider: Resource) -> Iterator[str]:
    """A federation provider limits whose tokens it accepts."""
    if not provider.has("attributeCondition"):
        yield (
            "Any token of this issuer is accepted, such as any GitHub repository's. "
            "Set attributeCondition."
        )


@stack_rule(_REPOSITORY_GRANTS, shapes.CLUSTER, shapes.NODE_POOL, cis="5.1.2, 5.1.3")
def few_image_writers(stack: Stack) -> Iterator[tuple[Resource, str]]:
    """Neither nodes nor a whole domain may push images."""
    writers = [
        (resource, member)
        for resource in stack.of(_REPOSITORY_GRANTS)
        for grant in grants(resource)
        if grant.role.lower().endswith(("writer", "admin", "editor", "owner"))
        for member in grant.members
    ]
    if not writers:
        return
    nodes = {
        dig(block, "serviceAccount")
        for resource in stack.of(shapes.CLUSTER, shapes.NODE_POOL)
        for _, block in shapes.node_identities(resource)
    }
    for resource, member in writers:
        if member.startswith("domain:") or member.removeprefix("serviceAccount:") in nodes:
            message = (
                f"The writer {member} is shared by many, and could replace a team's images. "
                "Grant it roles/artifactregistry.reader instead."
            )
            yield resource, message


@rule(*GRANTS, level="advisory")
def no_personal_account(resource: Resource) -> Iterator[str]:
    """Members are accounts that the company manages."""
    for member in (member for grant in grants(resource) for member in grant.members):
        if member.lower().endswith(("@gmail.com", "@googlemail.com")):
            yield (
                f"The personal account {member} keeps its access when its owner leaves. Use a "
                "company account or a group."
            )
