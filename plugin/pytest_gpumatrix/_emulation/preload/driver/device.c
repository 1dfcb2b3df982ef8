/* What the real driver says of the current device. */
#include "driver.h"

int current_device(void) {
    int device;
    return DRIVER(cuCtxGetDevice, (word)&device) == SUCCESS ? device : 0;
}

int card_of(int device) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    for (int i = 0; visible && i < device; i++)
        if ((visible = strchr(visible, ','))) visible++;
    unsigned short card;
    return visible && sscanf(visible, "%hu", &card) == 1 ? card : abs(device);
}

int current_card(void) { return card_of(current_device()); }

int real_attribute(int attribute) {
    int value = 0;
    DRIVER(cuDeviceGetAttribute, (word)&value, attribute, current_device());
    return value;
}

int real_capability(void) { return real_attribute(MAJOR) * 10 + real_attribute(MINOR); }
