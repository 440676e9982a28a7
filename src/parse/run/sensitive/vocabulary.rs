//! The words of Terraform's own messages.
//!
//! A request can hold such a word by chance, as in `{"strategy": "replace"}`. Every log prints
//! these words, so they are public. A log would also no longer parse if scrubbing replaced one of
//! them.

use std::sync::LazyLock;

use foldhash::HashSet;

const WORDS: &str = "\
    action actions address announced applied apply applying approve attribute attributes backend \
    because before builtin building called calling cancelled change changed changes check checking \
    client closing command complete completed computed config configuration configure configuring \
    context create created creating creation data debug default delete deleted dependencies \
    deposed destroy destroyed destroying destruction detail details diagnostic downstream dynamic \
    elapsed ephemeral error errored errors evaluating executing execution existing exited exiting \
    expand expanding failed failure finished following forces forget generated hashicorp import \
    imported importing info infrastructure init initialized initializing installed installing \
    instance interface internal interrupt invalid known lineage loading local locking managed \
    message metadata method missing modifications modifying module modules number object objects \
    opentofu operation output outputs outside perform performing plan planned planning plugin \
    plugins process provider providers provisioner provisioning read reading received reference \
    references refresh refreshing registry remote remove removed replace replaced replacement \
    request requested resource resources response result retrying running runtime schema selected \
    sending sensitive server service skipped skipping snapshot source started starting state \
    status stderr stdout storage string subgraph success successful successfully summary \
    suppressed tainted target terraform timestamp trace transform tuple unchanged unexpected \
    unknown unlocking update updated updating upstream validate validation value variable version \
    vertex visiting waiting walking warn warning warnings working workspace writing";

pub(super) fn contains(word: &str) -> bool {
    static SET: LazyLock<HashSet<&str>> = LazyLock::new(|| WORDS.split(' ').collect());
    word.bytes().all(|byte| byte.is_ascii_alphabetic())
        && SET.contains(word.to_ascii_lowercase().as_str())
}
