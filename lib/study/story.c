#include "study/story.h"

#include "core/arithmetic.h"

static void note_event(kk_story *story, kk_event event) {
    story->first = story->has_events ? kapasite_min(story->first, event.at) : event.at;
    story->last = kapasite_max(story->last, event.until);
    story->has_events = true;
    const uint64_t length = event.until - event.at;
    if (length != 0 && (story->briefest == 0 || length < story->briefest)) {
        story->briefest = length;
    }
    if (!event.is_upset) {
        story->settled = kapasite_max(story->settled, event.at);
    } else if (event.until >= story->trouble_end) {
        story->has_upset = true;
        story->trouble_end = event.until;
        story->calm_to = event.at;
    }
}

/* The calm starts at the last setting before the upset, and ends at the first upset after that. */
static void frame_upset(kk_story *story, const kk_subject *subject, uint64_t end) {
    for (size_t i = 0; i < subject->event_count; i++) {
        const kk_event event = subject->event(subject->model, i);
        if (!event.is_upset && event.at < story->calm_to) {
            story->calm_from = kapasite_max(story->calm_from, event.at);
        } else if (!event.is_upset && event.at > story->trouble_end && event.at < end) {
            story->next_setting = kapasite_min(story->next_setting, event.at);
        }
    }
    for (size_t i = 0; i < subject->event_count; i++) {
        const kk_event event = subject->event(subject->model, i);
        if (event.is_upset && event.until >= story->calm_from) {
            story->calm_to = kapasite_max(kapasite_min(story->calm_to, event.at), story->calm_from);
        }
    }
}

kk_story kk_story_of(const kk_subject *subject, uint64_t end) {
    kk_story story = {.next_setting = UINT64_MAX};
    for (size_t i = 0; i < subject->event_count; i++) {
        const kk_event event = subject->event(subject->model, i);
        if (event.at < end && (event.is_upset || event.at != 0)) {
            note_event(&story, event);
        }
    }
    if (story.has_upset) {
        frame_upset(&story, subject, end);
    } else {
        story.calm_to = story.first;
        story.trouble_end = story.last;
    }
    return story;
}
