/* Short texts, returned by value for use as printf arguments: `grouped(count).text`. */
#ifndef SIFTKV_CLI_PHRASE_H
#define SIFTKV_CLI_PHRASE_H

#include <siftkv/types.h>

typedef struct {
    char text[184];
} phrase;

phrase grouped(uint64_t number);                   /* 1,234,567 */
phrase counted(uint64_t number, const char *noun); /* 1 key; 1,234 keys */
phrase in_units(uint64_t bytes);                   /* 1.2 MiB */
phrase quoted(siftkv_slice bytes);                 /* 'a\tb': escaped, and cut short if long */

#endif
