#include "io/terminal.h"

#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

bool terminal_is_capable(int descriptor)
{
    const char *kind = getenv("TERM");
    return isatty(descriptor) && (kind == NULL || strcmp(kind, "dumb") != 0);
}

bool terminal_has_color(int descriptor)
{
    const char *no_color = getenv("NO_COLOR");
    return terminal_is_capable(descriptor) && (no_color == NULL || *no_color == '\0');
}

bool terminal_has_unicode(void)
{
    locale_t users = newlocale(LC_CTYPE_MASK, "", NULL);
    if (users == NULL) {
        return false;
    }
    bool unicode = strcmp(nl_langinfo_l(CODESET, users), "UTF-8") == 0;
    freelocale(users);
    return unicode;
}

int terminal_width(int descriptor)
{
    struct winsize size;
    return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}
