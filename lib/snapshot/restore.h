/* Restoring into either handle. */
#ifndef KAPASITE_SNAPSHOT_RESTORE_H
#define KAPASITE_SNAPSHOT_RESTORE_H

#include "snapshot/holder.h"
#include "snapshot/reader.h"

/* `given` is the caller's, and may be NULL. */
kapasite_status kb_restore(const kb_holder *holder, kb_snapshot_source source,
                           const kb_restore_options *given);

#endif
