#include "replay/roster.h"

#define STARTS_SIZE (KB_MAX_DATABASES * sizeof(uint32_t))

static void join_ring(kb_roster_place *places, kb_roster_order order, uint32_t start,
                      uint32_t place) {
    const uint32_t newest = places[start].links[order].older;
    places[place].links[order].older = newest;
    places[place].links[order].newer = start;
    places[newest].links[order].newer = place;
    places[start].links[order].older = place;
}

static void leave_ring(kb_roster_place *places, kb_roster_order order, uint32_t place) {
    const uint32_t older = places[place].links[order].older;
    const uint32_t newer = places[place].links[order].newer;
    places[older].links[order].newer = newer;
    places[newer].links[order].older = older;
}

/* A place that is a ring of its own in both orders. */
static uint32_t take_place(kb_roster *roster) {
    uint32_t place = roster->first_free;
    if (place != 0) {
        roster->first_free = roster->places[place].links[KB_BY_USE].newer;
    } else {
        if (roster->count == roster->capacity) {
            kb_roster_place *moved =
                kb_room_grow(roster->room, roster->places, &roster->capacity, sizeof *moved);
            if (moved == NULL) {
                return 0;
            }
            roster->places = moved;
        }
        place = (uint32_t)roster->count++;
    }
    roster->places[place] = (kb_roster_place){.links = {{place, place}, {place, place}}};
    return place;
}

void kb_roster_open(kb_roster *roster, kb_room *room, bool by_database) {
    *roster = (kb_roster){.room = room};
    roster->database_starts = by_database ? kb_room_take(room, STARTS_SIZE) : NULL;
    take_place(roster);
}

void kb_roster_close(kb_roster *roster) {
    if (roster->room != NULL) {
        const kapasite_allocator *allocator = &roster->room->allocator;
        kapasite_release(allocator, roster->places, roster->capacity * sizeof *roster->places);
        kapasite_release(allocator, roster->database_starts, STARTS_SIZE);
    }
}

uint32_t kb_roster_add(kb_roster *roster, const kb_digest *key) {
    uint32_t *start = roster->database_starts ? &roster->database_starts[key->database] : NULL;
    if (start != NULL && *start == 0 && (*start = take_place(roster)) == 0) {
        return 0;
    }
    const uint32_t place = take_place(roster);
    if (place == 0) {
        return 0;
    }
    roster->places[place].key = *key;
    join_ring(roster->places, KB_BY_USE, 0, place);
    if (start != NULL) {
        join_ring(roster->places, KB_BY_DATABASE, *start, place);
    }
    return place;
}

void kb_roster_remove(kb_roster *roster, uint32_t place) {
    leave_ring(roster->places, KB_BY_USE, place);
    leave_ring(roster->places, KB_BY_DATABASE, place);
    roster->places[place].links[KB_BY_USE].newer = roster->first_free;
    roster->first_free = place;
}

void kb_roster_use(kb_roster *roster, uint32_t place) {
    leave_ring(roster->places, KB_BY_USE, place);
    join_ring(roster->places, KB_BY_USE, 0, place);
}

kb_digest kb_roster_least_used(const kb_roster *roster) {
    return roster->places[roster->places[0].links[KB_BY_USE].newer].key;
}

bool kb_roster_any_in(const kb_roster *roster, uint16_t database, kb_digest *key) {
    const uint32_t start = roster->database_starts[database];
    const uint32_t first = roster->places[start].links[KB_BY_DATABASE].newer;
    *key = roster->places[first].key;
    return first != start;
}
