/* The keys that a cache holds, live or dead, in two orders that its store does not keep: by last
 * use, for LRU, and by database, so that a flush costs what it removes.
 *
 * Each is a ring of places in one array. A ring starts at a place that holds no key. */
#ifndef KAPASITE_REPLAY_ROSTER_H
#define KAPASITE_REPLAY_ROSTER_H

#include "replay/action.h"
#include "replay/room.h"

typedef enum kb_roster_order {
    KB_BY_USE,
    KB_BY_DATABASE,
    KB_ROSTER_ORDERS
} kb_roster_order;

typedef struct kb_roster_place {
    kb_digest key;
    struct {
        uint32_t older, newer;
    } links[KB_ROSTER_ORDERS];
} kb_roster_place;

typedef struct kb_roster {
    kb_room *room;
    kb_roster_place *places; /* place 0 starts the ring by use, and so also means none */
    size_t count, capacity;
    uint32_t first_free;
    uint32_t *database_starts; /* NULL unless that order is kept */
} kb_roster;

/* It must be closed even if memory runs out. */
void kb_roster_open(kb_roster *roster, kb_room *room, bool by_database);
void kb_roster_close(kb_roster *roster);

/* The key's place, as the newest; 0 if memory ran out. */
uint32_t kb_roster_add(kb_roster *roster, const kb_digest *key);
void kb_roster_remove(kb_roster *roster, uint32_t place);
void kb_roster_use(kb_roster *roster, uint32_t place);

/* The roster must not be empty. */
kb_digest kb_roster_least_used(const kb_roster *roster);

/* False if the database has no key. */
bool kb_roster_any_in(const kb_roster *roster, uint16_t database, kb_digest *key);

#endif
