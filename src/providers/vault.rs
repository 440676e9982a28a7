//! The vault provider, which logs bodies under `TERRAFORM_VAULT_LOG_BODY=true`.

use super::Provider;

pub(super) static PROVIDER: Provider = Provider { names: &["vault"], secret_fields: &["secret_id"], ..Provider::PLAIN };
