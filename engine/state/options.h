#ifndef SIFTKV_ENGINE_STATE_OPTIONS_H
#define SIFTKV_ENGINE_STATE_OPTIONS_H

#include "engine/state/store.h"

/* Checks the caller's options, which may be NULL or of another version, and fills in the defaults
 * of those that the store does not remember. */
siftkv_status siftkv_options_resolve(const siftkv_options *given, siftkv_options *resolved);

/* The settings of a new store: the defaults, with a random id and seed. */
siftkv_status siftkv_settings_new(const siftkv_options *options, struct settings *made);

/* Applies the options that are set, and tells whether that changed anything. */
bool siftkv_settings_update(struct settings *settings, const siftkv_options *options);

#endif
