/* Stands for every function of a stub library. Only the linker ever sees it. */
void sb_stub(void);

void sb_stub(void)
{
}
