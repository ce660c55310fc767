/* The saved form of blocked, classic and counting filters. docs/filter.md describes each byte. */
#ifndef SIFTKV_FILTER_OWN_FORM_H
#define SIFTKV_FILTER_OWN_FORM_H

#include "filter/kind.h"

extern const filter_form siftkv_filter_own_form;

/* Whether the bytes start as our own form does. */
bool siftkv_filter_has_magic(const uint8_t *bytes, size_t size);

/* The form in which a kind is saved. */
static inline const filter_form *filter_form_of(const filter_kind *kind)
{
    return kind->foreign_form != NULL ? kind->foreign_form : &siftkv_filter_own_form;
}

#endif
