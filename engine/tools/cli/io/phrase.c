#include "io/phrase.h"

#include "io/encoding.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { QUOTED_MAX_SIZE = 40 };

_Static_assert(QUOTED_MAX_SIZE *(size_t)MAX_ESCAPE_SIZE + sizeof "'...'" <= sizeof(phrase),
               "a phrase holds any quotation");

phrase grouped(uint64_t number)
{
    char digits[sizeof "18446744073709551615"];
    int digit_count = snprintf(digits, sizeof digits, "%" PRIu64, number);
    phrase result = {{0}};
    char *next = result.text;
    for (int i = 0; i < digit_count; i++) {
        if (i > 0 && (digit_count - i) % 3 == 0) {
            *next++ = ',';
        }
        *next++ = digits[i];
    }
    return result;
}

phrase counted(uint64_t number, const char *noun)
{
    phrase result = grouped(number);
    size_t size = strlen(result.text);
    snprintf(result.text + size, sizeof result.text - size, " %s%s", noun, number == 1 ? "" : "s");
    return result;
}

phrase in_units(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    while (amount >= 1024) {
        amount /= 1024;
        unit++;
    }
    phrase result;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit == 0 ? 0 : 1, amount, units[unit]);
    return result;
}

phrase quoted(siftkv_slice bytes)
{
    phrase result = {"'"};
    size_t size = 1;
    const size_t left_over = bytes.size > QUOTED_MAX_SIZE ? bytes.size - QUOTED_MAX_SIZE : 0;
    while (bytes.size > left_over) {
        size += escape_next(&bytes, result.text + size);
    }
    snprintf(result.text + size, sizeof result.text - size, "%s'", bytes.size > 0 ? "..." : "");
    return result;
}
