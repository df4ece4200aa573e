//! A breaker as a member of its fleet.

use std::sync::Arc;

use super::Cell;
use super::family::{Family, Warning};
use crate::fleet::{Member, Notice, Replica};
use crate::key::KeyName;

pub(super) fn id(family: &Family, key: Option<&KeyName>) -> String {
    let key = key.map(|key| key.stored().to_string());
    family
        .fleet
        .as_ref()
        .map(|fleet| fleet.hub.prefix.id(&family.name, key.as_deref()))
        .unwrap_or_default()
}

impl Member for Cell {
    fn visit(&self, step: &mut dyn FnMut(&mut Replica)) {
        self.locked(|inner| {
            self.lanes.drain(|unseen| inner.take(unseen));
            inner
                .replica
                .note_calls(self.lanes.totals(inner.successes).calls(), self.family.clock.now());
            step(&mut inner.replica);
        });
    }

    fn id(&self) -> String {
        id(&self.family, self.key.as_ref())
    }

    fn parent(&self) -> Option<Arc<dyn Member>> {
        self.key.as_ref()?;
        Some(self.family.root.upgrade()?)
    }

    fn notice(&self, notice: Notice) {
        let (warning, text) = match notice {
            Notice::Unusable(cause) => (
                Warning::Unusable,
                format!("goes on alone, as its entry in the store is unusable: {cause}"),
            ),
            Notice::Corrupt => {
                (Warning::Corrupt, "its record in the store is corrupt, and is replaced".into())
            }
            Notice::OtherSettings => (
                Warning::OtherSettings,
                "another process has different settings; each judges the shared counts by its own"
                    .into(),
            ),
        };
        log::log!(self.family.level_of(warning), "{self}: {text}");
    }
}

impl Drop for Cell {
    fn drop(&mut self) {
        if self.family.fleet.is_some() {
            let mut inner = self.inner.lock();
            self.freeze(&mut inner);
            self.lanes.drain(|unseen| inner.take(unseen));
            inner.replica.bequeath(|| self.id());
        }
    }
}
