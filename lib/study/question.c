#include "study/question.h"

#include "study/diagnosis.h"

kapasite_status kk_question_check(uint32_t asked, bool has_goal, kk_service_report **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    if (asked > KK_QUESTION_CAPACITY) {
        return KAPASITE_ERR_UNSUPPORTED;
    }
    const bool fits = asked == KK_QUESTION_MEASURE || has_goal == (asked != KK_QUESTION_DIAGNOSE);
    return fits ? KAPASITE_OK : KAPASITE_ERR_INVALID;
}

void kk_answer_question(kk_question *question, uint32_t asked, kk_dimension *dimensions,
                        size_t count) {
    kk_study *study = &question->study;
    if (!kk_study_ok(study)) {
        return;
    }
    if (asked == KK_QUESTION_SIZE) {
        kk_answer_sizing(question, dimensions, count);
        return;
    }
    if (asked == KK_QUESTION_CAPACITY) {
        kk_answer_capacity(question);
        return;
    }
    if (study->subject.target_count != 0) {
        kk_judgement *ideal = kk_judge_without_limits(study, 1);
        kk_report_without_limits(question, ideal);
        kk_judgement_release(ideal);
    }
    kk_judgement *as_it_is = kk_judgement_start(study, KK_AS_IT_IS, 0);
    kk_report_on(question, as_it_is);
    if (asked == KK_QUESTION_DIAGNOSE && kk_study_ok(study)) {
        kk_diagnose(question, as_it_is);
    }
    kk_judgement_release(as_it_is);
}
