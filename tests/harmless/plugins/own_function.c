/* Has functions of its own under names that the driver and CUPTI use too. */
int plugin(void);
int cuInit(unsigned flags);
int cuptiSubscribe(void);

int cuInit(unsigned flags)
{
    return 40;
}

int cuptiSubscribe(void)
{
    return 2;
}

int plugin(void)
{
    return 100 + cuInit(0) + cuptiSubscribe();
}
