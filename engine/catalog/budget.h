/* Dividing filter_budget_bytes among the tables of a view. */
#ifndef SIFTKV_ENGINE_CATALOG_BUDGET_H
#define SIFTKV_ENGINE_CATALOG_BUDGET_H

#include "engine/catalog/view.h"

/* Gives each table its share, and evicts what that does not allow. Call it just before `next`
 * replaces `before`, which may be NULL, and never in two threads at once. It does no I/O. */
void siftkv_divide_budget(struct table_budget *budget, const struct view *before,
                          const struct view *next);

#endif
