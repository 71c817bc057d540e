#include "container/config.hpp"
