//! The providers that talk to a Kubernetes cluster.

use super::Provider;

pub(super) static PROVIDER: Provider =
    Provider { names: &["kubernetes", "kubectl", "helm"], per_request: &["resourceVersion"], ..Provider::PLAIN };
