// A circular list whose links live inside the items, so that adding one cannot fail.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct Link {
  struct Link *next, *previous; // both NULL while an item is in no list
} Link;

typedef Link List;

#define LIST_ITEM(link, Type, member) ((Type *)((char *)(link)-offsetof(Type, member)))

static inline void list_init(List *list) {
  list->next = list->previous = list;
}

static inline bool list_is_empty(const List *list) {
  return list->next == list;
}

static inline void list_remove(Link *link) {
  if (!link->next) return;
  link->previous->next = link->next;
  link->next->previous = link->previous;
  link->next = link->previous = NULL;
}

// Does nothing if the item is already in a list.
static inline void list_append(List *list, Link *link) {
  if (link->next) return;
  link->previous = list->previous;
  link->next = list;
  list->previous->next = link;
  list->previous = link;
}

// Removes and returns the first link, or NULL.
static inline Link *list_shift(List *list) {
  Link *first = list->next;
  if (first == list) return NULL;
  list->next = first->next;
  list->next->previous = list;
  first->next = first->previous = NULL;
  return first;
}
