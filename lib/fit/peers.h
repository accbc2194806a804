/* Names what spans call. A peer of the form "name:rest" may be one of several servers that share
 * the name, as two databases share a host. Where it is the only one, the name alone is enough. */
#ifndef KAPASITE_FIT_PEERS_H
#define KAPASITE_FIT_PEERS_H

#include "fit/spans.h"

bool kk_shorten_peers(kk_span_set *set);

#endif
