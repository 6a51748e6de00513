/* Reads and writes numbers in the C locale, since the host program's may use a decimal comma. */
#ifndef SUBPIX_BASE_C_LOCALE_H
#define SUBPIX_BASE_C_LOCALE_H

#include <locale.h>

/* Switches this thread to the C locale. Returns what to give leave_c_locale(). */
static inline locale_t enter_c_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static inline void leave_c_locale(locale_t previous) {
    const locale_t ours = uselocale(previous);
    if (ours != previous)
        freelocale(ours);
}

#endif
