#pragma once

// Short lists that keep their order and hold each item once.

#include <algorithm>
#include <vector>

namespace lockstep {

template <class T>
bool holds(const std::vector<T>& items, const typename std::vector<T>::value_type& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

template <class T>
void add_once(std::vector<T>& items, T item) {
  if (!holds(items, item)) items.push_back(std::move(item));
}

}  // namespace lockstep
